"""Put gitteam into a clone, check it there, and take it out."""
