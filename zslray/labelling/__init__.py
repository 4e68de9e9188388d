"""The tool that labels a user's samples. It stands on the platform, which knows nothing of it."""
