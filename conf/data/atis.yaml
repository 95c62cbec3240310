name: atis
