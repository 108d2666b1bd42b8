"""What every other folder needs: errors, files, progress bars and wording."""
