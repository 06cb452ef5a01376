"""The command line, the explorer page and saved runs. No domain logic lives here."""
