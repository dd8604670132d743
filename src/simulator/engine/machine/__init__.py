"""The ranks and devices that a job runs on, and their memory."""
