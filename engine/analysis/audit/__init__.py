"""The audit of a protocol in use: was it followed, is it as safe as promised, and has anything changed?"""
