"""The one training loop, and the folders that its runs leave."""
