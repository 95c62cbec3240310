"""Plain `nn.Module`s. Shapes: B utterances, W words, H state size. A mask is (B, W), True on words."""
