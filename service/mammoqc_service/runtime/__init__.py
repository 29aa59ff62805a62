"""What a process needs around its work: logs, sockets, health, the broker, local workers."""
