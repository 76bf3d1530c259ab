"""What every layer uses: findings and their paths, plain data, releases and wording."""
