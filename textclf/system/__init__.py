"""What any command needs of the machine: files, the terminal, processes and clusters."""
