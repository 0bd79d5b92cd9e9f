"""Who may use which door when."""
