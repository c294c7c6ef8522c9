"""The calls and the objects that users see."""
