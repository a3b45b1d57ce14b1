"""The page of any model's result, section by section."""
