"""Writing new tables in every format. Exports and the jobs on files both come through here."""
