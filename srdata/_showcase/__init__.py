"""What shows the library at work: test pictures, contact sheets and the demo."""
