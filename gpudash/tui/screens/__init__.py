"""The main screen, the pages that cover it, and the dialogs."""
