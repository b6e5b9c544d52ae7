"""textclf against what people would run instead. docs/speed.md gives the method."""
