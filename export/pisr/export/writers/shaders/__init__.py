"""What the shader formats share: `passes` splits a graph up, and `arithmetic` writes its GLSL."""
