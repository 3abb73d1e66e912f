"""The public functions, their keyword types, and the conversion of array arguments."""
