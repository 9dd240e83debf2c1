"""How `ocrew explain` shows its three kinds of answer."""
