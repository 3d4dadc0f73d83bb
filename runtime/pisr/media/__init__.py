"""Image and video files, for the commands."""
