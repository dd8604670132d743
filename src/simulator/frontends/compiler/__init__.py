"""The builder that compiles every front end's statements to bytecode."""
