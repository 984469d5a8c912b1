"""What a user can set, in a file or with flags."""
