"""What the other layers build on: ids, refusals, rows, events, actors, commands, transactions and storage."""
