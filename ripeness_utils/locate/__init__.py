"""Finding the fruit: the locator, the background removers and synthetic scenes."""
