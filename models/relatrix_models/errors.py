"""Why learning did not give a model. Each message names the cause and the remedy, for the user to read."""


class LearningError(Exception):
    code = "learning_failed"


class Unsupported(LearningError):
    """The options do not suit these facts or this machine."""

    code = "unsupported_options"


class Diverged(LearningError):
    """The loss or a weight is no longer a finite number."""

    code = "training_diverged"
