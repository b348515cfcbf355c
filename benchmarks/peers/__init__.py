"""What a competent user would write from the libraries' tutorials. None of it uses the code of dfu-ray."""
