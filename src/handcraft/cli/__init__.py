"""The command line. Commands import the library when they run, so that start-up stays quick."""
