"""Changing and making .xlsx files at the level of their XML, so that whatever we do not know of stays as it is."""
