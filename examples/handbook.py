"""The text that search.py works on. Its lengths vary, and so does the cost of embedding it."""

PASSAGES = {
    "Bread": "Let the dough rise until it has doubled, then bake the loaf in a very hot oven.",
    "Tea": "Green tea turns bitter in boiling water. Let the kettle cool before you pour.",
    "Bicycles": (
        "To mend a puncture, take off the wheel, lever the tyre from the rim and pull out the "
        "inner tube. Find the hole, roughen the rubber around it and press on a patch. Feel "
        "inside the tyre for the thorn before you put the bicycle back together."
    ),
    "Tomatoes": (
        "Tomato plants want full sun and steady water. Yellow leaves low on the stem usually mean "
        "that the soil in the garden is short of nitrogen."
    ),
    "Stars": (
        "To find north at night, look for the seven bright stars of the Plough. The two at the end "
        "of its bowl point to the Pole Star, which stays put while the rest of the sky turns. "
        "South of the equator, follow the long arm of the Southern Cross instead. Give your eyes "
        "twenty minutes away from lamps and screens, and many fainter stars will appear."
    ),
    "Cats": "A cat that blinks slowly and purrs is at ease with you.",
}

QUESTIONS = [
    "Why is my tea bitter?",
    "How long should dough rise?",
    "Does my cat like me?",
    "The leaves on my tomato plants have gone yellow. What do they need?",
    "We are lost in the hills at night with no compass, but the sky is clear. Which way is north?",
    (
        "I was riding to work along the canal this morning when I heard a hiss, and by the next "
        "bridge the back tyre was quite flat. I have a pump, some levers and a box of patches, but "
        "I have never used any of them, and the nearest shop is an hour away on foot. Can I repair "
        "the bicycle here on the path, and what should I do first?"
    ),
]
