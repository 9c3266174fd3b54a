"""The charts: each turns a session and its highlighted case into lines of text."""
