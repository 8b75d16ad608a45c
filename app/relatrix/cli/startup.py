"""Starting a job on a file quickly."""

import sys


class _WithoutPandas:
    """An import finder that makes pandas look absent."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def keep_arrow_from_loading_pandas() -> None:
    """Arrow tries once to import pandas, when it first converts a list. That takes a third of a small file's job."""
    import pyarrow as pa

    finder = _WithoutPandas()
    sys.meta_path.insert(0, finder)
    try:
        pa.array([])
    finally:
        sys.meta_path.remove(finder)
