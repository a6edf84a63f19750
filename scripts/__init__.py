"""What the Makefile runs to set the checkout up and to generate files. Not shipped."""
