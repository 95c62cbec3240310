# Model-written, with invented artists and songs. <name> is filled with a value of that slot.
slots:
  artist:
    train: [Nora Vale, Kito, Paper Foxes, Luis Arden, Mina Sol, Glass Harbour, DJ Ember, Oren, Tessa Quill, Velvet Owls]
    test: [Ada Winter, Zuri, Iron Foxes]
  song:
    train: [Summer Rain, Northbound, Slow Fire, Blue Morning, Hollow, Long Way Home, City Lights, Afterglow, Wild River]
    test: [Winter Lights, Driftwood, Slow Morning]
  genre:
    train: [jazz, rock, hip hop, classical, folk, reggae, techno, soul, indie pop]
    test: [blues, funk, indie rock]
  playlist:
    train: [workout, road trip, focus, party, Sunday chill, favourites, running]
    test: [study, summer party, sleep]
  level:
    train: ["3", "5", "20", "50", ten, half]
    test: ["7", "80", five]
intents:
  play_music:
    train:
      - Play <song> by <artist>
      - play some <genre> music
      - I want to hear <artist>
      - Put on my <playlist> playlist
      - can you play something by <artist>
      - Play the song <song>, please
      - I'm in the mood for some <genre>
      - shuffle <genre> songs by <artist>
      - start the <playlist> playlist
    test:
      - I want to hear the song <song> by <artist>
      - put on some <genre> music, please
      - Can you play my <playlist> playlist?
  add_to_playlist:
    train:
      - Add <song> to my <playlist> playlist
      - save this song to <playlist>
      - add the album by <artist> to my <playlist> list
      - Please add the song <song> by <artist> to <playlist>
      - save <song> in my <playlist> playlist
      - Add more <genre> to the <playlist> playlist
    test:
      - Can you add this song to my <playlist> list?
      - save the song <song> to the <playlist> playlist
  set_volume:
    train:
      - Set the volume to <level>
      - turn the music up to <level>
      - volume <level>, please
      - Turn it down to <level>
      - make it louder
      - that is too loud, lower the volume
    test:
      - turn the volume down to <level>
      - Can you set the volume to <level>, please?
