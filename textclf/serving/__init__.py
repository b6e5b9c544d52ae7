"""The HTTP service. Only this package imports FastAPI and uvicorn."""
