"""What a command prints by default: its answer in sentences, then the few columns that bear it out."""
