"""The bench, where a user grades photos and adds them to the collection."""
