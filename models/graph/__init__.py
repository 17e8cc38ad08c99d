"""Message passing over the concept graph."""
