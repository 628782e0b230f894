"""From a photo to numbers. Every network lives here, and loads on first use."""
