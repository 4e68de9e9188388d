"""Classes as users give them: the class table, lists of names, and shares."""
