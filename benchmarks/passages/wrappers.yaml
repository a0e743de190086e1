# Model-written words to put around a request. Every name and address is made up. The settings were
# chosen with `development`, and the published figures are with `test`.
development:
  greetings:
    - Hi folks,
    - Dear support,
    - Morning!
    - Hello again, it's Priya here.
    - Good afternoon, team.
    - Hiya
    - Dear Mr. Okafor,
    - Hello to whoever is on duty today!
  small talk:
    - I hope the week is treating you kindly.
    - We have had builders in since March and there is dust on everything.
    - My sister is staying with us, so the sofa is taken.
    - Forgive me for writing so late in the evening.
    - The fog has not lifted here for three days.
    - I only just got home from a conference in Lisbon.
    - You were all so kind when I rang in the spring.
    - Our youngest passed her driving test on the first try!
    - I am still getting used to this new keyboard.
    - How was your Easter?
    - The allotment gave us more courgettes than anyone could eat.
    - I have taken up the cello, much to the dismay of the dog.
    - It is our anniversary on Sunday and I still have no present.
    - Things have calmed down a little since the move.
    - I expect you are rushed off your feet at this time of year.
    - We watched the fireworks from the roof, which was magical.
    - Our village fete raised a record sum for the church roof.
    - I am no good with technology, so bear with me.
  closings:
    - Thanks a million for looking into it.
    - I'd be grateful for a reply when you have a minute.
    - Hope to hear back soon.
    - Wishing you a restful evening.
    - Much obliged, as ever.
    - Do say if anything is unclear.
  signatures:
    - "Regards,\nPriya Nair\nProcurement Lead, Halden Foods"
    - "Thanks,\nGus"
    - "Sincerely,\nMargaret O'Dell\n14 Orchard Lane, Whitby\n01632 960 118"
    - "With best wishes\nTomasz Wrona\nField Engineer | Brightwater Pumps\nm: 07700 900 412"
    - "Ta,\nJo\nSent from my Galaxy"
    - "Respectfully,\nLeon Baptiste, CPA\nBaptiste Accounting LLC\nleon@baptiste.example"
  footers:
    - The contents of this e-mail are private and meant only for the person named above.
    - Should it have reached you by mistake, kindly tell us and erase every copy.
    - Halden Foods is a trading name of Halden Group plc, whose registered office is in Hull.
    - Although we check outgoing mail for harmful code, you open attachments at your own risk.
    - No employee may conclude a binding agreement on our behalf by e-mail.
    - Read how we look after your information in the notice on our site.
    - Think of the trees, and keep it on the screen.
    - Our offices close at noon on public holidays.
    - Beware of fraud, since our payment details never change.
    - We are hiring, so see our careers page!
    - Messages are archived for seven years as the law requires.
    - Opinions that do not relate to official business are the sender's own.
test:
  greetings:
    - Hey there,
    - Dear all at the help desk,
    - Good day to you.
    - Hello, this is Mr. Fenwick writing.
    - Howdy!
    - Evening all,
    - Dear Customer Care,
    - Hi Annika, thanks for getting back to me.
    - Hello from a very windy Aberdeen!
  small talk:
    - I do hope everyone there is in good spirits.
    - Sorry in advance for the wall of text.
    - The twins have chickenpox, so nobody here has slept much.
    - We drove up the coast on Saturday and saw seals on the rocks.
    - It was thirty-four degrees in the shade yesterday, and the lawn is brown.
    - I joined a pottery class in the autumn and now own eleven wonky bowls.
    - My brother-in-law swears by you, which is how I ended up here.
    - Congratulations on the new office, by the way.
    - I meant to write on Monday, but life got in the way.
    - Our choir is rehearsing for its winter concert.
    - Are you doing anything nice for the long weekend?
    - The old apple tree came down in the storm, but luckily it missed the shed.
    - I am typing with one hand because the baby has fallen asleep on the other.
    - My team got promoted at last, so I am in a very good mood.
    - We have been with you since before the children were born.
    - Grandma turns ninety next month and the whole clan is coming.
    - I have just put the kettle on, so I finally have five minutes.
    - The swifts are back, which always cheers me up.
    - I started a new job in town and am still learning everybody's name.
    - No doubt your inbox is overflowing.
  closings:
    - I really appreciate your patience.
    - Whenever you get the chance is fine.
    - Thanks ever so much, and sorry for the trouble.
    - Looking forward to your answer.
    - Have a lovely rest of the day.
    - Give my best to the others.
    - Just shout if I have left anything out.
  signatures:
    - "Warmly,\nRosalind Achebe\nPractice Manager\nElm Court Veterinary Surgery"
    - "Many thanks\nKenji"
    - "Yours truly,\nH. R. Fenwick\nFlat 3, 88 Quay Road, Falmouth"
    - "Best wishes,\nInes Duarte | Regional Sales Director\nCorvo Marine S.A.\nT +351 21 000 0000"
    - "Speak soon,\nBex\nSent from Mail for Windows"
    - "Gratefully,\nProf. Anil Mehra\nSchool of Earth Sciences\na.mehra@university.example"
    - "Rgds\nOle Vik\nDispatch, Nordvik Freight\nDirect line 555-0142"
  footers:
    - IMPORTANT NOTICE. This communication is for the exclusive use of its designated recipients.
    - It may include trade secrets or material covered by attorney-client privilege.
    - Anyone else is hereby notified that reading, storing or acting upon it is forbidden.
    - Please destroy misdirected mail and let our postmaster know.
    - The firm gives no warranty that this transmission is complete, timely or free from infection.
    - Corvo Marine is incorporated in Portugal under number 500 000 000.
    - Your details are handled in line with the General Data Protection Regulation.
    - Save paper, and print only if you must.
    - Prices quoted by e-mail are indicative and subject to our standard conditions of sale.
    - I do not work on Fridays.
    - Find us on Instagram and LinkedIn!
    - Checked by antivirus software, and no threats were found.
    - We acknowledge the traditional owners of the land on which we work.
    - Rate my service in a two-minute survey.
