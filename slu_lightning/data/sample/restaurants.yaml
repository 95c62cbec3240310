# Model-written. <name> is filled with a value of that slot.
slots:
  cuisine:
    train: [Thai, Italian, Mexican, sushi, vegan, Indian, Greek, seafood, Korean, Middle Eastern, French, barbecue]
    test: [Ethiopian, Spanish, Lebanese, South Indian]
  area:
    train: [downtown, near me, nearby, by the river, in the old town, near the station, in the city centre]
    test: [near the river, by the station, in the harbour]
  restaurant:
    train: [Blue Lantern, Mama Rosa, Saffron, Little Fig, Copper Pot, Golden Lotus, Olive Tree, Juniper, Salt House]
    test: [Green Door, Golden Fig, Tamarind]
  party_size:
    train: [two, three, four, six, "2", "5", "8", "12"]
    test: [five, "4", "10"]
  time:
    train: [7 pm, 8 pm, noon, tonight, "6:30 pm", "1 pm", "7:45"]
    test: [9 pm, "8:15 pm", 6 pm]
intents:
  find_restaurant:
    train:
      - Find a <cuisine> restaurant <area>
      - where can I get <cuisine> food
      - Any good <cuisine> places <area>?
      - I'm hungry for <cuisine> food
      - show me restaurants <area>
      - I want to eat <cuisine> food <area>
      - Is there a cheap place to eat <area>?
      - recommend a <cuisine> restaurant, please
    test:
      - Where can I find a good <cuisine> restaurant?
      - show me places to eat <cuisine> food <area>
      - recommend a cheap restaurant <area>
  book_table:
    train:
      - Book a table for <party_size> at <restaurant>
      - reserve a table at <restaurant> for <time>
      - I need a table for <party_size> people at <time>
      - Can you book <restaurant> for <party_size> people?
      - table for <party_size> at <time>, please
      - make a reservation at <restaurant> for <party_size> at <time>
      - book dinner at a <cuisine> place for <party_size>
    test:
      - Please reserve a table for <party_size> people at <restaurant>
      - I want to book a table at <restaurant> for <time>
  opening_hours:
    train:
      - When does <restaurant> open?
      - is <restaurant> still open at <time>
      - What time does <restaurant> close?
      - opening hours for <restaurant>
      - how late is <restaurant> open
    test:
      - When does <restaurant> close, please?
      - is <restaurant> open at <time>
