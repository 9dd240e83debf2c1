"""The proof that ends every plan: each promised deny holds as OpenCode resolves it, or was declined."""
