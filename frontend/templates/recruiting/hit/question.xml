<HTMLQuestion xmlns="http://mechanicalturk.amazonaws.com/AWSMechanicalTurkDataSchemas/2011-11-11/HTMLQuestion.xsd">
<HTMLContent><![CDATA[{% include "recruiting/hit/page.html" %}]]></HTMLContent>
<FrameHeight>0</FrameHeight>
</HTMLQuestion>
