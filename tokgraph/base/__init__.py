"""What every other folder needs: errors, files, checked settings, progress bars and wording."""
