"""The peers that are entered through Python. Each is run with a problem's folder."""
