"""What the commands give a person or another tool: summaries, HTML pages, tables, drawings and exports."""
