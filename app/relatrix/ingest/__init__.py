"""Files to facts and entities, and back."""
