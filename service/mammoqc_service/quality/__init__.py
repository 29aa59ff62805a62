"""The quality programme: figures by day of acquisition, and the records that an inspector reads."""
