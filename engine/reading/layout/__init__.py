"""Where a sheet's titles, header, patients and footer are."""
