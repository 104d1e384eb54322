"""An audit as tables, as a workbook and as a page."""
