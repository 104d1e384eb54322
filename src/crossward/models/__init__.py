"""The Model protocol, the folder format and the profile that every model stores."""
