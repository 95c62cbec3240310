# Sizes and dropout are those of Liu and Lane, section 4.2.
_target_: slu_lightning.nn.bilstm.BiLstmEncoder
embedding_size: 128
hidden_size: 128  # in each direction
dropout: 0.5
word_dropout: 1.0  # a word seen n times is read as unknown with probability word_dropout / (word_dropout + n)
