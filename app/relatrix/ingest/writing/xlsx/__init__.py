"""The parts of an xlsx workbook, written and edited as XML so that whatever we do not know of is kept."""
