"""Memory machines: learning them from behaviour, and drawing them."""
