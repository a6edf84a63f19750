"""What `baleen setup` changes on a host, and how it takes that back."""
