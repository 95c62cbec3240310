name: atis_asr
text: asr  # or transcript
