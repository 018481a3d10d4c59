"""Decides and carries out what happens after each command: promotions, turns, actions and moves."""
