"""Copies with chosen values, so that the writing is tested apart from the learning."""

import datetime

from relatrix.file_jobs.edited_copy import EditedCopy
from relatrix.file_jobs.edits import to_edits
from relatrix.file_jobs.reading import FileContent, read_source
from relatrix_models.tables.changes import Change


def days(text):
    """A moment as the learners give it."""
    moment = datetime.datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp() / 86_400


def edited(table, values, row=1, **options):
    """A copy of a frame or a `FileContent`, with `values` by column in one row of its first table."""
    source = read_source(table, options)
    changes = [Change(row, name, value, "it fits", probability=0.9) for name, value in values.items()]
    edits = {sheet: [] for sheet in source.sheets} | {source.sheets[0]: to_edits(source.sheets[0], changes)}
    return EditedCopy(source, edits)


def edited_file(name, content, values, *, ending=None, row=1, **options):
    copy = edited(FileContent(name, content), values, row, **options)
    return copy.write(ending or name.rpartition(".")[2], "copy")
